"""What any long computation needs: processes, threads, cancelling, progress, files and limits. It knows no MIR."""
