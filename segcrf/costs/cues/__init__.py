"""The evidence that boxes, clicks and strokes give."""
