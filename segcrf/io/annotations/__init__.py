"""What people mark on images, and the objects that other tools read."""
