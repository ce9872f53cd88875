"""The half on which the cases were mended before the other was scored."""
