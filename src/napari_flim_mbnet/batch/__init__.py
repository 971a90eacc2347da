"""The engine that counts a folder of images."""
