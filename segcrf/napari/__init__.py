"""The napari plugin. It only carries layers to the public functions and back."""
