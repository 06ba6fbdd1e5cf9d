"""Read-only answers for the pages, the API, the CLI and the alerts. Each module answers one question.

`upcoming`: what will run. `history`: what ran, how long it took, and why something did not.
`health`: what is wrong now. `catalog`: what is defined.
"""
