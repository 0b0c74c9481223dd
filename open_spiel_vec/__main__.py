from open_spiel_vec.cli import main

main()
