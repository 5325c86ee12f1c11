"""A GPU as one more source of rows. Nothing here is imported until a GPU is asked for."""
