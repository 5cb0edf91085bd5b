# Each test_*.py drives the built program as a user would.
find_program(SHARDSEG_PYTEST NAMES pytest-3 pytest REQUIRED)
file(GLOB scripts CONFIGURE_DEPENDS test_*.py)
foreach(script ${scripts})
  get_filename_component(name ${script} NAME_WE)
  string(REPLACE test_ e2e_ name ${name})
  add_test(NAME ${name} COMMAND ${SHARDSEG_PYTEST} -q -p no:cacheprovider ${script})
  set(environment ${SHARDSEG_TEST_ENVIRONMENT} PYTHONDONTWRITEBYTECODE=1
                  SHARDSEG_BINARY=$<TARGET_FILE:shardseg_program>)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 900)
endforeach()
