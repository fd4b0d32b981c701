"""Where members run: a worker on one device, which packs them into blocks and keeps their states."""
