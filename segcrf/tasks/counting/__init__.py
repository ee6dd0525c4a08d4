"""From labels to objects: numbering them, parting those that touch, and measuring them."""
