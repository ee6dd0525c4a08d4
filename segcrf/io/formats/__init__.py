"""The file formats of images and arrays: a module for each, and `choice` picks one."""
