"""Files to arrays and back.

An image passes through three layers, both ways:

    a format        pictures, tiff, maps, nifti, zarr_files, archive; `choice` picks one
    a `Raster`      the numbers as stored, and the `Placement` that the metadata gives
    an `ImageFile`  the pixels as a viewer shows them: `as_image` makes it, `as_raster` undoes that

On top of these, images, labels, scores and scribbles each read one kind of input. In tiles, lazy
and file_arrays read a `Raster` a box at a time, and streaming writes one. The folders of a batch
are the job of folders (inputs), outputs and receipts.
"""
