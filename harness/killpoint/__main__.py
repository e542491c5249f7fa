from killpoint.cli import main

main()
