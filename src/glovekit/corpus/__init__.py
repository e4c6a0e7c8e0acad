"""Reading a corpus, and encoding it as word ids."""
