"""Files to pixels: pictures, masks, tables, and the steps that prepare a scan."""
