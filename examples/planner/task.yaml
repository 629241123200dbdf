# Reads the repository and a list of tickets, and hands in draft tasks. It has no `paths`, so it
# conflicts with nobody and can land nothing.
apiVersion: hedgerow.dev/v1alpha1
kind: WorkspaceOwnership
metadata:
  name: planner
spec:
  repository: shop
  runner: claude-code
  timeout: 30m
  outputs:
    - {name: drafts.yaml, path: drafts.yaml}
  prompt: |
    Turn the tickets below into tasks for other coding agents, who will work at the same time.
    Read the code to see what each ticket touches, but do not do the work, and change no file.
    Write the tasks to drafts.yaml in the repository's root, one YAML document each, in this form:

    ---
    apiVersion: hedgerow.dev/v1alpha1
    kind: WorkspaceOwnership
    metadata:
      name: lower-case-words
    spec:
      repository: shop
      runner: claude-code
      paths: ["folder/file.py", "folder/new_file.py", "other/folder/**"]
      prompt: |
        What to do, and how to tell that it is done. Its reader will not see the ticket.

    - `paths` are the source files that the task changes or adds, from the root, each in quotes.
      Two tasks that share a path cannot run at once, so name files rather than folders.
    - Leave out tests, generated files, lockfiles and changelogs; they are added later.
    - If a task changes the database's schema, name the folder of its migrations.
      If it changes dependencies, name the file that lists them.
    - A change to an API's description is a task of its own. Add `dependsOn: [its-name]` to a task
      that cannot be done before another.
    - Use no other fields and no other kinds. If a ticket is too vague, leave it out and say why in a
      comment at the top.

    Tickets:

    1. Invoices need a due date. Store it, and default it to 30 days after the invoice is made.
    2. Support wants to end all of one user's sessions at once.
    3. Shoppers cannot search. Add a search by product name to the catalog, and describe it in the API.
