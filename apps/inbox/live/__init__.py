"""Live updates of open pages.

A *nudge* tells a page that its reader's inbox may have changed. It has no content, so the page then asks for
what it shows. `pubsub` takes nudges from the process that changed the items to the servers, `stream` sends
them on to browsers, and `credentials` decides who may listen.
"""
