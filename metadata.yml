# For your own Datasette:  datasette ~/memex-data/memex.db -m metadata.yml
# On Datasette 1.0, pass it with -c as well. `memex serve` does not read this file.
# The plugin supplies the table descriptions and its canned queries; see docs/datasette.md.
title: Memex
description: Your conversations with coding agents.

plugins:
  datasette-memex:
    # Which index /-/memex shows, if you serve several.
    database: memex
    # Who may set summaries and tags. Unset, anyone on this machine who may read them.
    # allow_annotate:
    #   id: root

databases:
  memex:
    queries:
      failing_tools:
        title: Tools that fail most
        description: An example of a query of your own.
        sql: |-
          select tool, count(*) as calls, sum(failed) as failures
          from tool_calls
          group by tool
          order by failures desc, calls desc
