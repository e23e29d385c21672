"""The whole path, shown in a throwaway home with a broker of its own."""
