from paging import page_count, page_items


def render(items, page, per_page=10):
    lines = [f"- {item}" for item in page_items(items, page, per_page)]
    lines.append(f"Page {page} of {page_count(len(items), per_page)}")
    return "\n".join(lines)
