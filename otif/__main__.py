from otif.cli import main

main()
