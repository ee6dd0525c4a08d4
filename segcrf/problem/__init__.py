"""One energy over a whole image, and the strategies that solve it in memory."""
