from fairsieve.cli import main

main()
