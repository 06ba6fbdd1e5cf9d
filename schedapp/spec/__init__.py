"""What users declare, as validated types, and the file formats that read into them."""
