from elements_cron.cli import main

main(prog_name="elements")
