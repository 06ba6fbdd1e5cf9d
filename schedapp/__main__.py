from schedapp.cli.main import main

main()
