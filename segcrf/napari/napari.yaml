name: segcrf
display_name: segcrf
contributions:
  commands:
    - id: segcrf.panel
      title: Segment, count and denoise
      python_name: segcrf.napari.panel:Panel
  widgets:
    - command: segcrf.panel
      display_name: Segment
