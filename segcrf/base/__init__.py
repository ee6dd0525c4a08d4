"""What every other folder needs: errors, argument checks, threads, memory and compilation."""
