from regrade.cli.app import main

main()
