"""Routes: from matching events to tools and automations, within ceilings and their author's rights."""
