name: napari-flim-mbnet
display_name: FLIM (Feature Learning from Image Markers) and MBnet
visibility: public
categories: [Segmentation, Measurement]
contributions:
  commands:
    - id: napari-flim-mbnet.flim
      title: Count from markers (FLIM)
      python_name: napari_flim_mbnet.widgets.panel:Panel
    - id: napari-flim-mbnet.mbnet
      title: Count with a tiny network (MBnet)
      python_name: napari_flim_mbnet.widgets.panel:MbnetPanel
    - id: napari-flim-mbnet.classifier
      title: Review and classify objects
      python_name: napari_flim_mbnet.widgets.panel:ReviewPanel
    - id: napari-flim-mbnet.measure
      title: Measure and export objects
      python_name: napari_flim_mbnet.widgets.panel:MeasurePanel
    - id: napari-flim-mbnet.read
      title: Open a microscope's file with its axes and pixel size
      python_name: napari_flim_mbnet.widgets.reader:get_reader
    - id: napari-flim-mbnet.sample
      title: Open the sample with its markers
      python_name: napari_flim_mbnet.widgets.sample:open_sample
    - id: napari-flim-mbnet.write_tiff
      title: Save as Label TIFF
      python_name: napari_flim_mbnet.widgets.writer:write_objects
    - id: napari-flim-mbnet.write_table
      title: Save as Table of objects
      python_name: napari_flim_mbnet.widgets.writer:write_objects
    - id: napari-flim-mbnet.write_rois
      title: Save as ImageJ ROIs
      python_name: napari_flim_mbnet.widgets.writer:write_objects
    - id: napari-flim-mbnet.write_geojson
      title: Save as QuPath GeoJSON
      python_name: napari_flim_mbnet.widgets.writer:write_objects
  widgets:
    - command: napari-flim-mbnet.flim
      display_name: Count from markers
    - command: napari-flim-mbnet.mbnet
      display_name: Count with MBnet
    - command: napari-flim-mbnet.classifier
      display_name: Review and classify
    - command: napari-flim-mbnet.measure
      display_name: Measure and export
  # No reader takes folders: napari would then ask which plugin is to open any folder at all.
  readers:
    - command: napari-flim-mbnet.read
      filename_patterns: ["*.ome.tif", "*.ome.tiff", "*.czi", "*.nd2", "*.lif", "*.svs", "*.ndpi"]
  # npe2 prefers the writer with the fewest layer types, and then the longest ending. With a second
  # type and no ending .ome.tif, napari's own writer stays the default for every Labels layer.
  writers:
    - command: napari-flim-mbnet.write_tiff
      display_name: Label TIFF, or OME-TIFF if named .ome.tif
      layer_types: [labels, "tracks?"]
      filename_extensions: [.tif, .tiff]
    - command: napari-flim-mbnet.write_table
      display_name: Table of objects
      layer_types: [labels, "tracks?"]
      filename_extensions: [.csv]
    - command: napari-flim-mbnet.write_rois
      display_name: ImageJ ROIs
      layer_types: [labels, "tracks?"]
      filename_extensions: [.zip]
    - command: napari-flim-mbnet.write_geojson
      display_name: QuPath GeoJSON
      layer_types: [labels, "tracks?"]
      filename_extensions: [.geojson]
  sample_data:
    - command: napari-flim-mbnet.sample
      key: nuclei
      display_name: Stained nuclei with markers
  menus:
    napari/layers/segment:
      - command: napari-flim-mbnet.flim
      - command: napari-flim-mbnet.mbnet
    napari/layers/classify:
      - command: napari-flim-mbnet.classifier
    napari/layers/measure:
      - command: napari-flim-mbnet.measure
