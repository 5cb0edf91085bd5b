include(GNUInstallDirs)
install(TARGETS shardseg_program)
