"""The courier sends what is due. It knows lines, lanes and answers, and is handed the rest."""
