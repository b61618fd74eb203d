"""This app's screens under Settings. They are built from `page_kit`, like those of other apps."""
