"""Stand-ins for the programs that upstream's RUN lines call. One server holds the release for a whole run of lit."""
