"""The APIs of GitHub and Gitea, behind one interface."""
