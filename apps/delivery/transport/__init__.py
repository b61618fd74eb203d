"""What the senders share to reach a receiver: HTTP, SMTP, threads, and hiding secrets in its answer."""
