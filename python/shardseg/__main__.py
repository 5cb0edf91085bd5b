from shardseg_native import main

main()
