"""Members that are an `nn.Module`, in our loop."""
