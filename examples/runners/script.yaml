# The generic profile: any command. This one runs a task's prompt as a shell script, so whoever
# may create a task may run any code in this image.
# kubectl patch repository shop --type merge --patch-file examples/runners/script.yaml
spec:
  runners:
    script:
      image: buildpack-deps:trixie-scm # Any image with git and sh.
      command: [sh, -c, 'exec sh -e "$HEDGEROW_PROMPT_FILE"']
