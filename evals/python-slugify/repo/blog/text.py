def excerpt(body, words=5):
    parts = body.split()
    return " ".join(parts[:words]) + ("..." if len(parts) > words else "")
