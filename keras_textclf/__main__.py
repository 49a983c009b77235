"""`python -m keras_textclf` is the `textclf` command."""

from keras_textclf.cli.main import main

main()
