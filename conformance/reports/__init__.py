"""What is made from judged results: the HTML report, JUnit XML and the like."""
