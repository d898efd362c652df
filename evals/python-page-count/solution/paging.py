def page_count(total, per_page):
    return (total + per_page - 1) // per_page


def page_items(items, page, per_page):
    """Pages are numbered from 1."""
    start = (page - 1) * per_page
    return items[start : start + per_page]
