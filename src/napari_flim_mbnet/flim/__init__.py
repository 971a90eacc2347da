"""Feature Learning from Image Markers: networks whose kernels are marked patches."""
