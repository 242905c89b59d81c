from hingeon.service.cli import main

main(prog_name="hingeon")
