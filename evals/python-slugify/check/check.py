from blog.posts import Post
from blog.slugs import slugify

assert slugify("  Hello, World! ") == "hello-world"
assert slugify("snake_case -- in 2 steps") == "snake-case-in-2-steps"
assert slugify("a" * 200) == "a" * 200
assert slugify("!! Hello, World", max_length=8) == "hello-wo"
assert slugify("Hello, World", max_length=6) == "hello"
assert slugify("") == slugify("?!") == slugify("?!", max_length=3) == "untitled"
assert Post("Hi", "a b c d e f").teaser() == "Hi: a b c d e..."
print("passed bfc0c072")
