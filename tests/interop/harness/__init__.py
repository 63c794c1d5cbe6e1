"""What the interoperability tests share. README.md describes each part."""
