"""Loop nests that the compiler was not tuned on. They tell how far the speed of the others carries over."""
