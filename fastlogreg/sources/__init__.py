"""Where rows live. A source adds up steps over its blocks; nothing above it sees a row."""
