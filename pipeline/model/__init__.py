"""The values that every layer shares: errors, options, keys, labels and summaries."""
