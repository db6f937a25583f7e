"""Reading and writing files: images, masks, tables and TOML."""
