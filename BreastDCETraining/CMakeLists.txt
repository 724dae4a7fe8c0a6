set(MODULE_NAME BreastDCETraining)

set(MODULE_PYTHON_SCRIPTS
  BreastDCETraining.py
  BreastDCETrainingLib/__init__.py
  BreastDCETrainingLib/chart.py
  BreastDCETrainingLib/headless.py
  BreastDCETrainingLib/panel.py
  BreastDCETrainingLib/trainer.py
  )

slicerMacroBuildScriptedModule(
  NAME ${MODULE_NAME}
  SCRIPTS ${MODULE_PYTHON_SCRIPTS}
  WITH_GENERIC_TESTS
  )

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT ${MODULE_NAME}.py)
endif()
