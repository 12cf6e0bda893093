"""The apps that uvicorn serves. They differ only in what they import and declare."""
