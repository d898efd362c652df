from dataclasses import dataclass

from blog.text import excerpt


@dataclass
class Post:
    title: str
    body: str

    def teaser(self):
        return f"{self.title}: {excerpt(self.body)}"
