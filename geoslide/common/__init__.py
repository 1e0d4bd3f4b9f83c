"""What every part uses: errors, options, files, addresses and progress."""
