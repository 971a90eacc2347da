name: napari-flim-mbnet
display_name: FLIM (Feature Learning from Image Markers) and MBnet
visibility: public
categories: [Segmentation, Measurement]
contributions:
  commands:
    - id: napari-flim-mbnet.flim
      title: Count from markers (FLIM)
      python_name: napari_flim_mbnet.widgets.flim:FlimWidget
    - id: napari-flim-mbnet.mbnet
      title: Count with a tiny network (MBnet)
      python_name: napari_flim_mbnet.widgets.mbnet:MbnetWidget
    - id: napari-flim-mbnet.classifier
      title: Review and classify objects
      python_name: napari_flim_mbnet.widgets.classifier:ClassifierWidget
    - id: napari-flim-mbnet.sample
      title: Open the sample with its markers
      python_name: napari_flim_mbnet.widgets.sample:open_sample
  widgets:
    - command: napari-flim-mbnet.flim
      display_name: Count from markers
    - command: napari-flim-mbnet.mbnet
      display_name: Count with MBnet
    - command: napari-flim-mbnet.classifier
      display_name: Review and classify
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
