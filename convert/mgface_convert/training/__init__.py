"""Fits a recipe. Only the fine-tuning needs PyTorch."""
